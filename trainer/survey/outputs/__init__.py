"""The report, tables, mosaics and overlay videos."""
