from shakeup.cli import main

raise SystemExit(main())
