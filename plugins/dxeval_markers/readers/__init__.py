"""Reader studies: several readers rate the same patients, under one or more modalities."""
