from argus.cli.agent import main

main()
