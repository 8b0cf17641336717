"""Drawing replicates as weights over one set of rows, and refitting them side by side."""
