"""The parts of the models that read text: TF-IDF, Kneser-Ney, linear heads, and their kept weights."""
