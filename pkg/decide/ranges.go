package decide

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// Info returns the status of the EgressClusterInfo.
func (d *Decision) Info() v1beta1.ClusterInfoStatus { return d.info }

// findRanges gathers the cluster's own ranges.
func (d *Decision) findRanges() {
	info := d.in.Info
	if info == nil {
		info = &v1beta1.EgressClusterInfo{}
	}
	detect := info.Spec.AutoDetect
	mode := v1beta1.DetectAll
	if detect.PodCIDRMode != nil {
		mode = *detect.PodCIDRMode
	}
	found := slices.Clone(d.in.Ranges)
	var nodes []netip.Prefix
	for _, n := range d.nodes {
		found = append(found, n.Ranges...)
		for _, addr := range n.Addresses {
			if isOn(detect.NodeIP) {
				nodes = append(nodes, netip.PrefixFrom(addr, addr.BitLen()))
			}
		}
	}
	pods, services := slices.Clone(d.in.PodCIDRs), slices.Clone(d.in.ServiceCIDRs)
	for _, r := range found {
		switch isServices := r.Pods == v1beta1.DetectNone; {
		case isServices && isOn(detect.ClusterIP):
			services = append(services, r.Prefixes...)
		case !isServices && (mode == v1beta1.DetectAll || mode == r.Pods):
			pods = append(pods, r.Prefixes...)
		}
	}
	extra := ParsePrefixes(info.Spec.ExtraCIDR)
	if len(pods) == 0 && (mode != v1beta1.DetectNone || len(extra) == 0) {
		d.rangesUnknown = because(v1beta1.ReasonClusterRangesUnknown, "the cluster's pod ranges are unknown: give the controller "+
			"--pod-cidr, or list them in the EgressClusterInfo's extraCidr and set its autoDetect.podCidrMode to an empty string")
	}
	known := "the cluster's ranges are known"
	if len(services) == 0 && isOn(detect.ClusterIP) {
		known = "the pod ranges are known; there is no ServiceCIDR, so give the controller --service-cidr"
	}
	d.info = v1beta1.ClusterInfoStatus{
		PodCIDR:    ipset.Format(pods),
		ClusterIP:  ipset.Format(services),
		NodeIP:     ipset.Format(nodes),
		ExtraCIDR:  ipset.Format(extra),
		Conditions: d.conditions(info.Status.Conditions, info.Generation).ready(d.rangesUnknown, known).list,
	}
	if equality.Semantic.DeepEqual(d.info, info.Status) {
		d.infoVersion = d.in.InfoVersion
	}
}

// isOn reads a switch that is on unless set.
func isOn(setting *bool) bool { return setting == nil || *setting }
