"""The `slipstream` command, which is the jar's own command line."""

import os
import sys

from slipstream._jars import jar_path


def main() -> None:
    home = os.environ.get("JAVA_HOME")
    java = os.path.join(home, "bin", "java") if home else "java"
    try:
        os.execvp(java, [java, "-jar", str(jar_path()), *sys.argv[1:]])
    except OSError as error:
        print(f"slipstream: cannot run {java}: {error.strerror}. Point JAVA_HOME at Java 17 or later.", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
