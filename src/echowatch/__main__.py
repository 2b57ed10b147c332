from echowatch.cli.main import main

main()
