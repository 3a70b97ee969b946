"""From paths to scenes: `find` lists the inputs, `formats` opens them, and `scene` joins an image with its layers."""
