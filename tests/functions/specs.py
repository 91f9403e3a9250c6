"""Small specs around the functions of `tests.models.functions`."""

SIZES = [100, 200, 400, 800, 1600]


def model(function, **options):
    named = f"tests.models.functions:{function}" if isinstance(function, str) else function
    return {"kind": "function", "function": named, "options": options}


def spec(function, **rest):
    return {"model": model(function), "train_sizes": SIZES, "seeds": 4} | rest
