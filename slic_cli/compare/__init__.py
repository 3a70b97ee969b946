"""slic beside scikit-image, on equal terms."""
