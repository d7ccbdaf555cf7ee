package main

import "github.com/spf13/cobra"

func relayCommand() *cobra.Command {
	return &cobra.Command{Use: "relay", Hidden: true}
}
