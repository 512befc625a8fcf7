#!/usr/bin/env bash
# Segment each picture below FOLDER with a call of its own, then gather the reports into OUT/summary.csv.
# `segclust run FOLDER` does the same, faster. Start from this loop when each file needs something of its own.
#
#   scripts/segment_folder.sh FOLDER OUT [OPTION...]
set -u

if [ $# -lt 2 ] || [ ! -d "$1" ] || [ "$1" -ef "$2" ]; then
  echo "Usage: $0 FOLDER OUT [options of segclust run], where OUT is another folder" >&2
  exit 2
fi
folder=$1 out=$2
shift 2
results=$(mkdir -p -- "$out" && cd -- "$out" && pwd) || exit 1

pictures() {
  cd -- "$folder" && find . -mindepth 1 \( -name '.*' -o -name segclust_out -o -samefile "$results" \) -prune -o -type f \
    \( -iname '*.png' -o -iname '*.jpg' -o -iname '*.jpeg' -o -iname '*.tif' -o -iname '*.tiff' \) -print0
}

status=0
while IFS= read -r -d '' file; do
  file=${file#./}
  segclust run --resume --quiet --out "$out/$(dirname -- "$file")" "$@" -- "$folder/$file" || status=1
done < <(pictures)

segclust summary -- "$out" || status=1
exit $status
