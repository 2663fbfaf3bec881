"""From rows to the blocks of replicates that they need, and on to workers. It knows no study."""
