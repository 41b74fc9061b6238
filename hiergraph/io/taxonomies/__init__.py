"""Read and write taxonomy files, with one module for each format. `formats` picks among them."""
