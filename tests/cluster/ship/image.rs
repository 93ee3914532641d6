//! The binary in a root that holds only what the image does, signing in as a pod does.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    process::{Command, ExitStatus},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{
    free_port,
    release::Release,
    shop::{Shop, without_moves},
    source,
};
use crate::lab::{
    api::text,
    process::{Process, Scratch, isolated},
    program::under_test,
    wait::{self, PATIENCE},
};

const ACCOUNT: &str = "var/run/secrets/kubernetes.io/serviceaccount";

#[test]
fn upstreams_command_line_evicts_from_inside_the_image() {
    let files = Scratch::new();
    let root = files.path("root");
    let built = Command::new(source("deploy/rootfs.sh"))
        .arg(under_test())
        .arg(&root)
        .status();
    assert!(built.expect("run rootfs.sh").success());
    let programs = fs::read_dir(root.join("bin")).expect("read /bin");
    let mut programs: Vec<_> = programs
        .map(|entry| entry.expect("an entry").file_name())
        .collect();
    programs.sort();
    assert_eq!(programs, ["descheduler", "reseat"]);
    let entered = inside(&root, "/bin/reseat")
        .arg("version")
        .output()
        .expect("run unshare, from util-linux");
    assert!(
        entered.status.success(),
        "cannot run in the image's root, which takes root or unprivileged user namespaces: {}",
        String::from_utf8_lossy(&entered.stderr)
    );

    let shop = Shop::open();
    let release = Release::install(&shop, &without_moves(json!({})));
    let kubeconfig = fs::read(shop.proxy.kubeconfig()).expect("read the kubeconfig");
    let kubeconfig: Value = serde_json::from_slice(&kubeconfig).expect("JSON");
    let cluster = &kubeconfig["clusters"][0]["cluster"];
    let port = text(cluster, "/server").rsplit(':').next().expect("a port");
    let authority = BASE64_STANDARD
        .decode(text(cluster, "/certificate-authority-data"))
        .expect("base64");
    let token = format!("{ACCOUNT}/token");
    mount(&root, &format!("{ACCOUNT}/ca.crt"), authority);
    mount(&root, &format!("{ACCOUNT}/namespace"), &release.name);
    mount(&root, &token, release.token());
    mount(&root, "policy-dir/policy.yaml", release.policy_text());

    let run = || -> (ExitStatus, String) {
        let mut pod = inside(&root, "/bin/descheduler");
        pod.envs([
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", port),
        ]);
        pod.args([
            "--policy-config-file=/policy-dir/policy.yaml",
            "--v=3",
            "--bind-address=127.0.0.1",
        ]);
        let mut pod = Process::spawn(
            pod.arg(format!("--secure-port={}", free_port())),
            files.path("pod.log"),
        );
        (
            wait::poll("the pod's end", PATIENCE, || pod.poll()),
            pod.log(),
        )
    };

    // Root would read it anyway, so this shows that the process is not root.
    set_mode(&root.join(&token), 0o000);
    let (status, log) = run();
    assert!(
        !status.success() && log.contains("Permission denied"),
        "{status}: {log}"
    );

    set_mode(&root.join(&token), 0o644);
    let (status, log) = run();
    assert!(status.success(), "{status}: {log}");
    shop.assert_cleared();
    shop.assert_permitted(&log);
}

/// A program of the image, as the Dockerfile's user and with no environment.
fn inside(root: &Path, program: &str) -> Command {
    let dockerfile = fs::read_to_string(source("Dockerfile")).expect("read the Dockerfile");
    let ids = dockerfile
        .lines()
        .find_map(|line| line.strip_prefix("USER ")?.split_once(':'));
    let (user, group) = ids.expect("USER with a user and a group");
    let we_are_root = fs::metadata(root).expect("the root's owner").uid() == 0;
    let [as_user, as_group] = if we_are_root {
        ["--setuid", "--setgid"]
    } else {
        ["--map-user", "--map-group"]
    };
    let mut command = isolated("unshare");
    command
        .env_clear()
        .args([as_user, user, as_group, group, "--root"])
        .arg(root)
        .arg(program);
    command
}

/// Adds a file that anyone may read, whatever our umask is.
fn mount(root: &Path, path: &str, content: impl AsRef<[u8]>) {
    let file = root.join(path);
    fs::create_dir_all(file.parent().expect("a folder")).expect("make the mount's folder");
    fs::write(&file, content).expect("write a mounted file");
    set_mode(&file, 0o644);
    for folder in file
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != root)
    {
        set_mode(folder, 0o755);
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).expect("set a mode");
}
