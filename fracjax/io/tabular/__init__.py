"""Tables, from delimited text or from a workbook."""
