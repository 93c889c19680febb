"""What each result was made from. Reruns are decided from these records, and from content alone."""
