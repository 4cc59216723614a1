from automaton.cli.main import main

main()
