"""Results as an xarray DataTree in a netCDF file. docs/store.md describes the layout."""

FORMAT_VERSION = 2
