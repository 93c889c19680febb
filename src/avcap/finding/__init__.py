"""`avcap find`: searching media files by what is seen and what is said."""
