package openflow

import "fmt"

// A SwitchError is an error code from the switch.
type SwitchError struct{ Type, Code uint16 }

const (
	errorTypeHello        = 0
	errorTypeBundle       = 17
	errorTypeExperimenter = 0xffff
)

var errMeterExists = SwitchError{Type: 12, Code: 1}

func (e SwitchError) Error() string {
	return fmt.Sprintf("%s (type %d, code %d)", e.Name(), e.Type, e.Code)
}

// Name returns the name by which Open vSwitch logs the error.
func (e SwitchError) Name() string {
	family, known := errorNames[e.Type]
	switch {
	case !known:
		return "unknown error"
	case family.codes[e.Code] == "":
		return family.prefix + "*"
	}
	return family.prefix + family.codes[e.Code]
}

func decodeError(body string) SwitchError {
	c := cursor{data: body}
	return SwitchError{Type: c.u16(), Code: c.u16()}
}

// A Refusal is a change that the switch would not make.
type Refusal struct {
	Change Change
	Reason SwitchError
}

func (r Refusal) Error() string { return fmt.Sprintf("switch refused to %v: %v", r.Change, r.Reason) }
func (r Refusal) Unwrap() error { return r.Reason }

// Refusals is an error made of one or more refusals.
type Refusals []Refusal

func (rs Refusals) Error() string {
	if len(rs) == 1 {
		return rs[0].Error()
	}
	return fmt.Sprintf("%v (and %d more)", rs[0], len(rs)-1)
}

func (rs Refusals) Unwrap() []error {
	errs := make([]error, len(rs))
	for i, r := range rs {
		errs[i] = r
	}
	return errs
}

func (rs Refusals) orNil() error {
	if len(rs) == 0 {
		return nil
	}
	return rs
}

// wrap puts an operation in front of an error, if there is one.
func wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

type codeNames = map[uint16]string

// errorNames has the errors that our messages can provoke, by type and code.
var errorNames = map[uint16]struct {
	prefix string
	codes  codeNames
}{
	errorTypeHello: {"OFPHFC_", codeNames{0: "INCOMPATIBLE", 1: "EPERM"}},
	1: {"OFPBRC_", codeNames{
		0: "BAD_VERSION", 1: "BAD_TYPE", 2: "BAD_STAT", 3: "BAD_VENDOR", 4: "BAD_SUBTYPE", 5: "EPERM",
		6: "BAD_LEN", 9: "BAD_TABLE_ID", 11: "BAD_PORT", 12: "BAD_PACKET", 17: "PIPELINE_FIELDS_ONLY",
	}},
	2: {"OFPBAC_", codeNames{
		0: "BAD_TYPE", 1: "BAD_LEN", 2: "BAD_VENDOR", 3: "BAD_VENDOR_TYPE", 4: "BAD_OUT_PORT", 5: "BAD_ARGUMENT",
		6: "EPERM", 7: "TOO_MANY", 9: "BAD_OUT_GROUP", 10: "MATCH_INCONSISTENT", 11: "UNSUPPORTED_ORDER",
		13: "BAD_SET_TYPE", 14: "BAD_SET_LEN", 15: "BAD_SET_ARGUMENT", 16: "BAD_SET_MASK", 17: "BAD_METER",
	}},
	3: {"OFPBIC_", codeNames{0: "UNKNOWN_INST", 1: "UNSUP_INST", 2: "BAD_TABLE_ID", 7: "BAD_LEN", 9: "DUP_INST"}},
	4: {"OFPBMC_", codeNames{
		0: "BAD_TYPE", 1: "BAD_LEN", 5: "BAD_WILDCARDS", 6: "BAD_FIELD", 7: "BAD_VALUE", 8: "BAD_MASK",
		9: "BAD_PREREQ", 10: "DUP_FIELD",
	}},
	5: {"OFPFMFC_", codeNames{
		0: "UNKNOWN", 1: "TABLE_FULL", 2: "BAD_TABLE_ID", 3: "OVERLAP", 4: "EPERM", 6: "BAD_COMMAND", 7: "BAD_FLAGS",
	}},
	6: {"OFPGMFC_", codeNames{
		0: "GROUP_EXISTS", 1: "INVALID_GROUP", 2: "WEIGHT_UNSUPPORTED", 3: "OUT_OF_GROUPS", 4: "OUT_OF_BUCKETS",
		5: "CHAINING_UNSUPPORTED", 6: "WATCH_UNSUPPORTED", 7: "LOOP", 8: "UNKNOWN_GROUP", 9: "CHAINED_GROUP",
		10: "BAD_TYPE", 11: "BAD_COMMAND", 12: "BAD_BUCKET", 13: "BAD_WATCH",
	}},
	12: {"OFPMMFC_", codeNames{
		0: "UNKNOWN", 1: "METER_EXISTS", 2: "INVALID_METER", 3: "UNKNOWN_METER", 4: "BAD_COMMAND", 5: "BAD_FLAGS",
		6: "BAD_RATE", 7: "BAD_BURST", 8: "BAD_BAND", 9: "BAD_BAND_VALUE", 10: "OUT_OF_METERS", 11: "OUT_OF_BANDS",
	}},
	14: {"OFPBPC_", codeNames{0: "BAD_TYPE", 1: "BAD_LEN", 2: "BAD_VALUE"}},
	16: {"OFPMOFC_", codeNames{0: "UNKNOWN", 1: "MONITOR_EXISTS", 2: "INVALID_MONITOR", 5: "BAD_FLAGS"}},
	errorTypeBundle: {"OFPBFC_", codeNames{
		0: "UNKNOWN", 2: "BAD_ID", 3: "BUNDLE_EXIST", 4: "BUNDLE_CLOSED", 5: "OUT_OF_BUNDLES", 7: "BAD_FLAGS",
		8: "MSG_BAD_LEN", 9: "MSG_BAD_XID", 10: "MSG_UNSUP", 13: "MSG_FAILED", 14: "TIMEOUT",
	}},
	errorTypeExperimenter: {"NX", codeNames{
		2: "BRC_NXM_INVALID", 3: "BRC_NXM_BAD_TYPE", 4: "BRC_MUST_BE_ZERO", 11: "BAC_MUST_BE_ZERO",
		42: "BAC_CT_DATAPATH_SUPPORT", 43: "BMC_CT_DATAPATH_SUPPORT",
	}},
}
