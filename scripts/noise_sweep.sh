#!/bin/sh
# A full sweep: every unsupervised method under every kind of noise, and one mix.
#
#   scripts/noise_sweep.sh                                    on the built-in phantoms
#   scripts/noise_sweep.sh scan.png --truth truth.png -o mine on your image; any option of `segclust bench` will do
set -eu

exec segclust bench \
    -a auto,hcm,fcm,kfcm,fcm_s,fcm_s1,fcm_s2,kfcm_s,kfcm_s1,kfcm_s2 \
    -a rfcm,nrfcm,kgfcm,snrfcm,ksnrfcm,mrkfcm \
    -a enfcm,fgfcm,flicm,kwflicm,frfcm,sffcm \
    --noise gaussian:0.01,0.03,0.05,0.1 \
    --noise saltpepper:0.05,0.1,0.2,0.3 \
    --noise speckle:0.02,0.05,0.1,0.2 \
    --noise poisson:0.004,0.02,0.05,0.1 \
    --noise rician:0.005,0.01,0.03,0.05 \
    --noise uniform:0.05,0.1,0.2,0.3 \
    --noise gaussian:0.01,0.03+saltpepper:0.05,0.1 \
    --repeats 5 \
    -o segclust_out/noise_sweep \
    "$@"
