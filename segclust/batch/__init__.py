"""From files to results: finding inputs, naming outputs, and segmenting each input in bounded memory."""
