"""Rules for resizing, cropping and recolouring images, and for choosing among boxes."""
