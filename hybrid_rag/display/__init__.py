"""Results as people read them: in a notebook, in a terminal, as data frames and as plots."""
