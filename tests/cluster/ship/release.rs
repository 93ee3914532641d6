//! Installs the chart with Helm, and does a kubelet's part with what it made.

use std::{collections::BTreeSet, process::Command};

use serde_json::{Value, json};

use super::shop::Shop;
use crate::lab::{
    api::{Api, array, name, text},
    helm,
    objects::LONG_AGO,
    policy::PolicyFile,
    process::{Process, Scratch, isolated},
    program::{Program, path_flag, under_test},
    wait,
};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const POLICY_FLAG: &str = "--policy-config-file=/policy-dir/policy.yaml";

pub struct Release<'s> {
    /// Also the name of its main objects.
    pub name: String,
    namespace: String,
    /// What Helm printed.
    pub notes: String,
    shop: &'s Shop,
    policy: PolicyFile,
    /// For its other files.
    mounts: Scratch,
}

impl<'s> Release<'s> {
    /// One that the caller installs.
    pub fn named(shop: &'s Shop, name: &str, namespace: &str) -> Self {
        Self {
            name: name.into(),
            namespace: namespace.into(),
            notes: String::new(),
            shop,
            policy: PolicyFile::new(""),
            mounts: Scratch::new(),
        }
    }

    /// Alone in a namespace of its name, which enforces the `restricted` Pod Security level.
    #[track_caller]
    pub fn install(shop: &'s Shop, values: &Value) -> Self {
        Self::try_install(shop, values)
            .unwrap_or_else(|error| panic!("helm refused {values}: {error}"))
    }

    /// The error is Helm's.
    pub fn try_install(shop: &'s Shop, values: &Value) -> Result<Self, String> {
        // A control plane keeps the namespaces and roles of earlier tests.
        let name = format!("reseat-{:08x}", rand::random::<u32>());
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        shop.plane.api.create(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": name, "labels": labels}}),
        );
        let mut release = Self::named(shop, &name, &name);
        release.helm("install", values)?;
        Ok(release)
    }

    #[track_caller]
    pub fn upgrade(&mut self, values: &Value) {
        self.helm("upgrade", values).expect("an upgrade");
    }

    fn helm(&mut self, verb: &str, values: &Value) -> Result<(), String> {
        let files = Scratch::new();
        let mut helm = self.helm_command(&[verb, &self.name], Some(values), &files);
        let output = helm.output().expect("run helm");
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        self.notes = String::from_utf8_lossy(&output.stdout).into_owned();
        self.policy.publish(self.policy_text());
        Ok(())
    }

    fn helm_command(&self, arguments: &[&str], values: Option<&Value>, files: &Scratch) -> Command {
        let mut helm = helm::command(files);
        helm.args(arguments).args(["--namespace", &self.namespace]);
        helm.arg("--kubeconfig").arg(self.shop.plane.kubeconfig());
        if let Some(values) = values {
            helm.args([helm::CHART, "--values"]);
            helm.arg(files.write("values.json", values));
        }
        helm
    }

    /// Runs Helm, and runs each Job that it creates. `after_job` is called before Helm can go on.
    pub fn with_hooks(
        &self,
        arguments: &[&str],
        values: Option<&Value>,
        mut after_job: impl FnMut(),
    ) {
        let files = Scratch::new();
        let mut command = self.helm_command(arguments, values, &files);
        let mut helm = Process::spawn(&mut command, files.path("helm.log"));
        let status = wait::poll("Helm", 3 * wait::PATIENCE, || {
            self.run_jobs(|template| {
                self.admit(template.clone()).expect("a restricted pod");
                after_job();
            });
            helm.poll()
        });
        assert!(status.success(), "{}", helm.log());
    }

    /// Runs the Jobs that have not run yet. `after_job` is given each one's pod template.
    pub fn run_jobs(&self, mut after_job: impl FnMut(&Value)) {
        let jobs = self.in_namespace("/apis/batch/v1", "jobs");
        for job in self.api().list(&jobs) {
            if job["status"]["completionTime"].is_null() {
                self.run_job(&job["spec"]["template"]);
                after_job(&job["spec"]["template"]);
                self.api()
                    .patch(&format!("{jobs}/{}/status", name(&job)), &completed());
            }
        }
    }

    /// Runs the program with the arguments and the token of a Job's pod.
    fn run_job(&self, template: &Value) {
        let token = self.token_of(text(template, "/spec/serviceAccountName"));
        let output = isolated(under_test())
            .args(words(template, "/spec/containers/0/args"))
            .arg("--kubeconfig")
            .arg(self.shop.proxy.kubeconfig_with(&token))
            .output()
            .expect("start the program");
        assert!(output.status.success(), "{output:?}");
    }

    fn api(&self) -> &Api {
        &self.shop.plane.api
    }

    fn in_namespace(&self, group: &str, rest: &str) -> String {
        format!("{group}/namespaces/{}/{rest}", self.namespace)
    }

    fn config_map(&self, name: &str) -> Value {
        self.api()
            .get(&self.in_namespace("/api/v1", &format!("configmaps/{name}")))
    }

    /// The pod template of its one CronJob or Deployment.
    pub fn template(&self) -> Value {
        let mut workloads = self
            .api()
            .list(&self.in_namespace("/apis/batch/v1", "cronjobs"));
        workloads.extend(
            self.api()
                .list(&self.in_namespace("/apis/apps/v1", "deployments")),
        );
        let [workload] = &workloads[..] else {
            panic!("expected one workload: {workloads:?}")
        };
        workload.pointer("/spec/jobTemplate").unwrap_or(workload)["spec"]["template"].clone()
    }

    /// Whether the API server would take the pod that a controller makes from the template.
    pub fn admission(&self) -> anyhow::Result<Value> {
        self.admit(self.template())
    }

    fn admit(&self, mut pod: Value) -> anyhow::Result<Value> {
        pod["metadata"]["name"] = "trial".into();
        self.api().try_call(
            "POST",
            &self.in_namespace("/api/v1", "pods?dryRun=All"),
            Some(&pod),
        )
    }

    pub fn policy_text(&self) -> String {
        self.mounted_file("/policy-dir/policy.yaml")
    }

    /// What the pod finds at a path, by way of its mounts.
    fn mounted_file(&self, path: &str) -> String {
        let (folder, key) = path.rsplit_once('/').expect("a folder");
        let template = self.template();
        let mounts = array(&template, "/spec/containers/0/volumeMounts");
        let mount = mounts
            .iter()
            .find(|mount| mount["mountPath"] == folder)
            .expect("a mount");
        let volumes = array(&template, "/spec/volumes");
        let volume = volumes
            .iter()
            .find(|volume| volume["name"] == mount["name"])
            .expect("its volume");
        text(
            &self.config_map(text(volume, "/configMap/name")),
            &format!("/data/{key}"),
        )
        .to_owned()
    }

    /// What the program has stored, or null.
    pub fn state(&self) -> Value {
        let map = self.config_map(&format!("{}-state", self.name));
        map["data"]["state.json"]
            .as_str()
            .map_or(Value::Null, |state| {
                serde_json::from_str(state).expect("JSON")
            })
    }

    fn roles(&self) -> Vec<Value> {
        let ours = |kind| {
            format!(
                "{RBAC}/{kind}?labelSelector=app.kubernetes.io/instance%3D{}",
                self.name
            )
        };
        ["clusterroles", "roles"]
            .into_iter()
            .flat_map(|kind| self.api().list(&ours(kind)))
            .collect()
    }

    /// All that its roles allow, each as `verb resource[.group][/name][ in namespace]`.
    pub fn grants(&self) -> BTreeSet<String> {
        let mut grants = BTreeSet::new();
        for role in self.roles() {
            let affix = |prefix, word: &str| {
                if word.is_empty() {
                    String::new()
                } else {
                    format!("{prefix}{word}")
                }
            };
            let scope = affix(" in ", text(&role, "/metadata/namespace"));
            for rule in array(&role, "/rules") {
                let all = |field| words(rule, field).collect::<Vec<_>>().join(",");
                let (group, name) = (
                    affix(".", &all("/apiGroups")),
                    affix("/", &all("/resourceNames")),
                );
                for resource in words(rule, "/resources") {
                    grants.extend(
                        words(rule, "/verbs")
                            .map(|verb| format!("{verb} {resource}{group}{name}{scope}")),
                    );
                }
            }
        }
        grants
    }

    /// A token of the pod's service account, once its roles are in effect.
    pub fn token(&self) -> String {
        self.token_of(text(&self.template(), "/spec/serviceAccountName"))
    }

    fn token_of(&self, account: &str) -> String {
        let is_for_hooks = |name: &str| name.ends_with("-cleanup");
        let mut roles = self.roles();
        roles.retain(|role| is_for_hooks(name(role)) == is_for_hooks(account));
        // The authorizer reads roles from a cache. An upgrade to `moves` adds the last rule.
        for role in roles {
            let rule = array(&role, "/rules").last().expect("a rule");
            let review = json!({"spec": {
                "user": format!("system:serviceaccount:{}:{account}", self.namespace),
                "resourceAttributes": {
                    "namespace": role["metadata"]["namespace"],
                    "group": rule["apiGroups"][0],
                    "resource": rule["resources"][0],
                    "name": rule["resourceNames"][0],
                    "verb": rule["verbs"][0],
                },
            }});
            let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            wait::until("a role to take effect", || {
                self.api().create(reviews, &review)["status"]["allowed"] == true
            });
        }
        let path = self.in_namespace("/api/v1", &format!("serviceaccounts/{account}/token"));
        text(
            &self.api().create(&path, &json!({"spec": {}})),
            "/status/token",
        )
        .to_owned()
    }

    /// The program with the pod's arguments, policy and token, behind the shop's proxy.
    pub fn program(&self) -> Program {
        let template = self.template();
        let (policy, flags): (Vec<_>, Vec<_>) = words(&template, "/spec/containers/0/args")
            .partition(|flag| flag.starts_with("--policy-config-file"));
        assert_eq!(policy, [POLICY_FLAG]);
        self.policy.publish(self.policy_text());
        let flags = flags
            .into_iter()
            .map(|flag| match flag.strip_prefix("--prices=") {
                Some(path) => path_flag(
                    "prices",
                    &self.mounts.write("prices.yaml", self.mounted_file(path)),
                ),
                None => flag.to_owned(),
            });
        Program::new(
            &under_test(),
            &self.shop.proxy.kubeconfig_with(&self.token()),
            &self.policy.path(),
        )
        .flags(flags)
    }
}

/// The status that the Job controller gives to a Job whose pod has succeeded.
fn completed() -> Value {
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    json!({"status": {
        "succeeded": 1,
        "startTime": LONG_AGO,
        "completionTime": LONG_AGO,
        "conditions": conditions,
    }})
}

fn words<'a>(object: &'a Value, pointer: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    array(object, pointer).iter().filter_map(Value::as_str)
}
