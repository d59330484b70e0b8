"""What makes an elementwise function a ufunc."""
