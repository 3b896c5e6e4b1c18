"""Images: resizing, cropping, warping, colours, boxes and file formats."""
