# Two nodes on one PostgreSQL. docs/operations/kubernetes.md says how to make the Secret `sexton`.
apiVersion: v1
kind: Namespace
metadata:
  name: sexton
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: sexton, namespace: sexton }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: sexton, namespace: sexton }
data:
  sexton.toml: |
    # For steps in Sexton's own pod. Those on the runner need no waiting for.
    grace = "10m"

    [runners.cluster]
    kind = "kubernetes"
    namespace = "sexton-jobs"
    server_url = "http://sexton.sexton:7370"
    pod = { automountServiceAccountToken = false }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: sexton, namespace: sexton }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: sexton }
  template:
    metadata:
      labels: { app.kubernetes.io/name: sexton }
    spec:
      serviceAccountName: sexton
      # The Service `sexton` would otherwise set variables that begin with SEXTON_.
      enableServiceLinks: false
      # A little more than `grace`.
      terminationGracePeriodSeconds: 630
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: sexton }
      containers:
        - name: sexton
          image: sexton
          imagePullPolicy: IfNotPresent
          env:
            - { name: SEXTON_CONFIG, value: /etc/sexton/sexton.toml }
            - { name: SEXTON_LOG_FORMAT, value: json }
          envFrom:
            - secretRef: { name: sexton }
          ports:
            - { name: http, containerPort: 7370 }
          # There is no liveness probe, as a restart would not mend a database that is down.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/sexton, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: sexton } }
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: sexton, namespace: sexton }
spec:
  selector: { app.kubernetes.io/name: sexton }
  ports:
    - { name: http, port: 7370, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: sexton, namespace: sexton }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: sexton }
