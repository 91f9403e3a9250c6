# A Ray cluster and the service, for KubeRay 1.6 or later. docs/clusters.md explains it.
#
#   kubectl create secret generic hyt-ray --from-literal=auth_token="$(openssl rand -hex 32)"
#   kubectl create secret generic hyt-service --from-literal=HYT_TOKEN="$(openssl rand -hex 32)"
#   kubectl create secret generic hyt-store --from-literal=HYT_STORE=s3://bucket/hyt \
#       --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=... --from-literal=AWS_REGION=...
#   kubectl apply -f kuberay.yaml && kubectl port-forward service/hyt-service 8000
#
# Build the Dockerfile, push it, and put its name in place of each hyt-sweeps:0.1.0.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hyt
spec:
  rayVersion: "2.61.0" # below 2.53, or unset, KubeRay's probes call wget, which the image lacks
  authOptions: # the only way by which the autoscaler gets the token
    mode: token
    secretName: hyt-ray
  enableInTreeAutoscaling: true
  headGroupSpec:
    serviceType: ClusterIP # the Jobs port runs shell commands: never expose it
    rayStartParams: {num-cpus: "0", object-store-memory: "1500000000"}
    template:
      spec:
        containers:
          - name: ray
            image: hyt-sweeps:0.1.0
            envFrom:
              - secretRef: {name: hyt-store}
            env:
              - {name: HYT_AUTOSCALING, value: "1"}
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 8
      rayStartParams: {object-store-memory: "1500000000"}
      template:
        spec:
          containers:
            - name: ray
              image: hyt-sweeps:0.1.0
              resources:
                limits: {cpu: "8", memory: 16Gi}
    - groupName: gpu # with none running, only a spec with `resources: {device: cuda}` asks for one
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: {object-store-memory: "1500000000"}
      template:
        spec:
          containers:
            - name: ray
              image: hyt-sweeps:0.1.0
              resources:
                limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hyt-service
spec:
  replicas: 1
  selector:
    matchLabels: {app: hyt-service}
  template:
    metadata:
      labels: {app: hyt-service}
    spec:
      enableServiceLinks: false # or Kubernetes would set HYT_* variables of its own
      containers:
        - name: service
          image: hyt-sweeps:0.1.0
          command: [hyt, serve, --host, 0.0.0.0, --port, "8000", --ray-address, "http://hyt-head-svc:8265"]
          envFrom:
            - secretRef: {name: hyt-store}
            - secretRef: {name: hyt-service}
          env:
            - {name: HYT_AUTOSCALING, value: "1"}
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: hyt-ray, key: auth_token}
          readinessProbe: # /healthz would take the results away whenever Ray is
            httpGet: {path: /readyz, port: 8000}
            timeoutSeconds: 10
          livenessProbe:
            tcpSocket: {port: 8000}
            initialDelaySeconds: 30
          resources:
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: hyt-service
spec:
  selector: {app: hyt-service}
  ports:
    - {port: 8000}
