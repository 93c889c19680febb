"""`avcap caption`: finding the files, cutting them into scenes, and writing tables and subtitles."""
