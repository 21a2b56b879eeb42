"""Other tools' formats, written from what `profile` computed."""
