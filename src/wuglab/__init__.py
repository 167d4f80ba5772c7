"""Linguistic experiments on language and vision-language models.

`__init__.pyi` lists the public names, for editors and for this module. Each is imported when it is first
used, so that `import wuglab` does not import torch.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
