from marq_assets.cli.main import main

main()
