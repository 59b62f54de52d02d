name: Hearthgate
