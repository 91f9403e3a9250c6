"""From a source to a task: readers, tokenising, splits and targets. Only `teacher` needs torch."""
