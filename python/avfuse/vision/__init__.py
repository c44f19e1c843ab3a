"""Face detection, Fourier Lucas-Kanade tracking and mouth features."""
