"""The one reader of text tables, however they were saved."""
