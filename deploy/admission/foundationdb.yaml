# Optional. Refuses customParameters that fdbmonitor keeps for itself, in either spelling.
# An entry that an object already has does not block its updates, or the operator's and Salve's writes would fail.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: foundationdb-monitor-only-parameters.salve.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps.foundationdb.org]
        apiVersions: [v1beta2]
        operations: [CREATE, UPDATE]
        resources: [foundationdbclusters]
  variables:
    - name: pattern
      expression: >-
        '(?i)^\\s*-*(command|envvars|delete[-_]envvars|disable[-_]lifecycle[-_]logging' +
        '|kill[-_]on[-_]configuration[-_]change|(initial[-_])?restart[-_]delay' +
        '|restart[-_]backoff|restart[-_]delay[-_]reset[-_]interval)\\s*(=|$)'
    - name: now
      expression: object.?spec.?processes.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.?spec.?processes.orValue({})"
    - name: added
      expression: >-
        variables.now.map(class, variables.now[class].?customParameters.orValue([]).filter(entry,
          entry.matches(variables.pattern) && !(entry in variables.before[?class].?customParameters.orValue([]))
        ).join(', ')).filter(entries, entries != '')
  validations:
    - expression: size(variables.added) == 0
      messageExpression: >-
        'fdbmonitor keeps ' + variables.added.join(', ') + ' for itself. On the split image the operator would' +
        ' bounce for ever, and on the unified image fdbserver would exit. Take it out of customParameters.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: foundationdb-monitor-only-parameters.salve.dev
spec:
  policyName: foundationdb-monitor-only-parameters.salve.dev
  validationActions: [Deny]
