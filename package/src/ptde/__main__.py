from ptde.cli import main

raise SystemExit(main())
