"""FM models, their patches, and rendering them."""
