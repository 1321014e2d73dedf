"""Installing the course, the learner's copies of it, and running its notebooks."""
