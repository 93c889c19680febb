"""What is heard in a clip: the words spoken, with their times, and the kinds of sound."""
