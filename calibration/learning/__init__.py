"""From features to gases: the learners, label policies and the Recognizer."""
