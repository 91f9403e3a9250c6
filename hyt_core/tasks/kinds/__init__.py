"""The built-in kinds of task. The registry imports every module of this folder."""
