"""The late fusion study on isolated letters."""
