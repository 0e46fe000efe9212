"""Converts whisper-tiny for the tests' recogniser: convert_whisper.py ENVIRONMENT (which has CTranslate2).

Run it with a Python that has torch and transformers, so that the recogniser's environment needs neither.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    environment = Path(sys.argv[1])
    sys.path.extend(map(str, environment.glob("lib/python*/site-packages")))
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(
        "openai/whisper-tiny", copy_files=["tokenizer.json", "preprocessor_config.json"]
    )
    converter.convert(str(environment / "model"), quantization="int8", force=True)
