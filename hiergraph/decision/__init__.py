"""The last stage of every model: calibrate, cap at the parents, choose from the top down."""
