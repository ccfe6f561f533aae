groups:
- name: outflow
  rules:
  - alert: OutflowNoController
    expr: absent(outflow_controller_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No controller leads. Traffic flows, but no address is given out and no status changes."
  - alert: OutflowAgentNotReady
    expr: outflow_agent_ready == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "The agent of {{ $labels.node }} cannot apply its plan. Run outflow doctor {{ $labels.node }}."
  - alert: OutflowAgentAway
    expr: up{job="outflow-agent"} == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The agent of {{ $labels.node }} cannot be scraped. Run outflow doctor {{ $labels.node }}."
  - alert: OutflowPoliciesNotReady
    expr: outflow_policies{reason!="Ready"} > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} policies are not Ready because of {{ $labels.reason }}. Run outflow status."
  - alert: OutflowPolicyDropping
    expr: sum by (policy_namespace, policy) (rate(outflow_policy_dropped_packets_total[2m])) > 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: "Policy {{ $labels.policy_namespace }}/{{ $labels.policy }} has no live gateway and drops packets. Run outflow status."
  - alert: OutflowPolicyFallingBack
    expr: sum by (policy_namespace, policy) (rate(outflow_policy_fallback_packets_total[2m])) > 0
    for: 3m
    labels: {severity: warning}
    annotations:
      summary: "Policy {{ $labels.policy_namespace }}/{{ $labels.policy }} has no live gateway, and its pods leave with node addresses."
  - alert: OutflowGateDropping
    expr: rate(outflow_gate_dropped_packets_total[2m]) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "On {{ $labels.node }}, something that is no known pod sends from the pod network."
  - alert: OutflowTranslationsFailing
    expr: rate(outflow_address_failed_translations_total[5m]) > 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.node }} cannot translate to {{ $labels.address }}. Its ports or the conntrack table may be used up."
  - alert: OutflowGatewayUnreachable
    expr: count by (peer) (outflow_bfd_session_up == 0)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} nodes cannot use the gateway {{ $labels.peer }}. Run outflow doctor."
  - alert: OutflowFlapping
    expr: sum(changes(outflow_failovers_total[30m])) > 3
    labels: {severity: warning}
    annotations:
      summary: "Addresses have failed over {{ $value }} times in half an hour. Look for an overloaded gateway or a lossy link."
  - alert: OutflowPoolNearlyFull
    expr: outflow_pool_free_addresses / (outflow_pool_addresses > 0) < 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Gateway {{ $labels.gateway }} has less than a tenth of its {{ $labels.family }} addresses left."
  - alert: OutflowRepeatedRepairs
    expr: changes(outflow_repairs_total[30m]) > 5
    labels: {severity: warning}
    annotations:
      summary: "Another program keeps changing Outflow's {{ $labels.what }} on {{ $labels.node }}."
