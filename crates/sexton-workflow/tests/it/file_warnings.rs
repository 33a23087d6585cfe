use sexton_workflow::{Bundle, BundleFile, file_warnings};

#[test]
fn a_step_that_starts_a_file_which_its_run_will_lack_gets_a_warning() {
    let file = |(path, executable): (&str, bool)| BundleFile {
        path: path.into(),
        size: 0,
        sha256: String::new(),
        executable,
    };
    let bundle = Bundle { files: [("bin/a.sh", true), ("bin/b.py", false)].map(file).into() };
    let (lacks, fine) = (Some("file_not_sent"), None);
    for (steps, expected) in [
        ("run: ./bin/a.sh x/y", fine),
        ("run: python3 bin/b.py", fine),
        ("{ run: ./a.sh, working_dir: bin }", fine),
        ("run: bin/b.py", Some("not_executable")),
        ("run: chmod +x bin/*; bin/b.py", fine),
        ("run: ./c.sh", lacks),
        ("run: bin/a.sh && MODE=1 'bin/c.sh'", lacks),
        ("run: chmod +x c.sh; ./c.sh", lacks),
        ("run: if bash c.sh; then echo; fi", lacks),
        ("command: [bin/c.sh, '{{ run.id }}']", lacks),
        ("wait: { probe: { run: ./c.sh } }", lacks),
        ("run: /opt/c.sh; ~/c.sh; $HOME/c.sh; python3 -m a.b", fine),
        ("run: cd /opt && ./c.sh", fine),
        ("{ run: ./c.sh, working_dir: /opt }", fine),
        ("{ run: a/b, shell: python3 }", fine),
        ("run: \"sed 's;a/b;c/d;' x\"", fine),
        ("run: \"cat <<END\\na/b\\nEND\"", fine),
        ("run: \"# ./c.sh\\nls \\\\\\n a/b\"", fine),
        ("run: git clone https://example.com/tool.git\n- run: tool/build.sh", fine),
    ] {
        let warnings = file_warnings(&format!("files: bin\nsteps:\n- {steps}"), Some(&bundle));
        let codes = Vec::from_iter(warnings.iter().map(|it| (it.code.as_str(), it.line)));
        assert_eq!(codes, Vec::from_iter(expected.map(|code| (code, 3))), "{steps}");
    }
}
