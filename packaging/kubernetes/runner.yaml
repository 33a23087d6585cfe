# The namespace in which steps run, and all that Sexton may do there. Keep it apart from Sexton's own:
# whoever may make a Job in a namespace can read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: sexton-jobs
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sexton-runner
  namespace: sexton-jobs
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  # A step gets its variables and files this way, and gives its output back.
  - { apiGroups: [""], resources: [pods/exec], verbs: [get, create] }
  # They say why a Job has no pod.
  - { apiGroups: [""], resources: [events], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sexton-runner
  namespace: sexton-jobs
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: sexton-runner }
subjects:
  - { kind: ServiceAccount, name: sexton, namespace: sexton }
