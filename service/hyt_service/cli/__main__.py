import sys

from hyt_service.cli import main

sys.exit(main())
