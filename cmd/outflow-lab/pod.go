package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outflow-io/outflow/test/lab"
)

func podCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pod", Short: "Add and delete pods", Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error { return cmd.Help() }
	cmd.AddCommand(podAddCommand(), &cobra.Command{
		Use:   "del NAMESPACE/NAME",
		Short: "Delete a pod",
		Args:  cobra.ExactArgs(1),
		RunE:  inLab(func(ctx context.Context, l *lab.Lab, args []string) error { return l.DeletePod(ctx, args[0]) }),
	})
	return cmd
}

func podAddCommand() *cobra.Command {
	var spec lab.PodSpec
	var labelList string
	cmd := &cobra.Command{
		Use:   "add NAMESPACE/NAME --node NODE",
		Short: "Start a pod, and print its addresses",
		Args:  cobra.ExactArgs(1),
		RunE: inLab(func(ctx context.Context, l *lab.Lab, args []string) (err error) {
			spec.Name = args[0]
			if lab.Netns("node" + spec.Node).Exists() {
				spec.Node = "node" + spec.Node
			}
			if spec.Labels, err = labels.ConvertSelectorToLabelsMap(labelList); err != nil {
				return fmt.Errorf("--labels: %w", err)
			}
			pod, err := l.AddPod(ctx, spec)
			if err != nil {
				return err
			}
			for _, addr := range pod.IP.Each(l.Families) {
				fmt.Println(addr)
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Node, "node", "", "the pod's node, by name or number")
	flags.StringVar(&labelList, "labels", "", "the pod's labels, as KEY=VALUE,...")
	flags.DurationVar(&spec.StatusDelay, "status-delay", 0, "how long the API lacks the pod's addresses")
	cobra.CheckErr(cmd.MarkFlagRequired("node"))
	return cmd
}
