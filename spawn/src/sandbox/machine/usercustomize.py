"""Lets Python, outside a virtual environment, work where only a private home is writable."""

import os
import site
import sys

version = "python{}.{}".format(*sys.version_info)
site.addsitedir(
    os.path.join(os.environ.get("PROOFRUN_USER_BASE", "/"), "lib", version, "site-packages")
)

# pip asks the file system whether it may write, and that knows nothing of the sandbox.
arguments: "list[str]" = getattr(sys, "orig_argv", sys.argv)
is_pip = any(os.path.basename(word).startswith("pip") for word in arguments[:3])
has_place = any(
    word.startswith(("-t", "--target", "--prefix", "--root", "--no-user", "--python"))
    for word in arguments
)
if is_pip and "install" in arguments and not has_place:
    os.environ["PIP_USER"] = "1"
