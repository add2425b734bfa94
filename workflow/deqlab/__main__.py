from deqlab.cli import main

main()
