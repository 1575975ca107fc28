//! The Python and Node packages' own tests, which are in `tests/clients`.

use crate::prelude::*;

#[test]
fn the_python_package_passes_its_tests() {
    let wit = fs::read_to_string(repository("wit/errors.wit")).unwrap();
    let cases = wit.split_once("enum error-code {").unwrap().1.split_once('}').unwrap().0.lines().map(str::trim);
    let codes: String = cases.filter(|line| !line.starts_with("///")).collect();
    let project = Project::new();
    let mut tests = python(project.root());
    tests
        .arg(repository("tests/clients/package_test.py"))
        .env("ERROR_CODES", codes.replace(',', " ").replace('-', "_"));
    assert!(run(&mut tests).expect(0).err.contains("Ran 12 tests"));
}

#[test]
fn the_node_package_passes_its_tests() {
    let project = Project::new();
    let ran = run(node(project.root()).arg("--test-reporter=tap").arg(repository("tests/clients/package_test.mjs")));
    assert!(ran.expect(0).out.contains("# pass 11\n"));
}
