"""What a fit's result offers beside its values: propagated errors, tables, figures and files."""
