//! What a device says of itself.

use super::*;

fn attribute(number: i32) -> i32 {
    ask!(|out| cuDeviceGetAttribute(out, number, 0))
}

conformance! {
    #[ignore = "needs compute capability 9.0"]
    fn every_attribute_is_as_recorded() {
        let record = include_str!("../../../sim/src/model/attributes.txt");
        let rows: Vec<Vec<&str>> = record.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ').collect()).collect();
        same!(rows.iter().map(|row| row[0].parse().unwrap()).collect::<Vec<i32>>(), (1..=147).collect());
        let name: [u8; 32] = ask!(|out| cuDeviceGetName(out as *mut u8, 32, 0));
        let is_the_recorded_model = cuscope::sim::is_active() || name.starts_with(b"NVIDIA H200\0");
        let depends_on_the_model = |name: &str| ["CLOCK", "BUS_WIDTH", "L2_CACHE", "ENGINE", "MULTIPROCESSOR_COUNT"].iter().any(|part| name.contains(part));
        for row in rows {
            let found = attribute(row[0].parse().unwrap());
            println!("{} {} {found}", row[0], row[1]);
            match row.get(3) {
                Some(&"machine") => {}
                Some(&"absent") if cuscope::sim::is_active() => check(row[1], found, 0),
                // Many of these depend on the machine too.
                Some(&"absent") => {}
                _ if is_the_recorded_model || !depends_on_the_model(row[1]) => check(row[1], found, row[2].parse().unwrap()),
                _ => {}
            }
        }
        answers! {
            cuDeviceGetAttribute(&mut 0, 0, 0) => INVALID_VALUE;
            cuDeviceGetAttribute(&mut 0, 148, 0) => INVALID_VALUE;
        }
    }

    fn the_older_questions_agree_with_the_attributes() {
        let (mut major, mut minor) = (0, 0);
        answers! {
            cuDeviceComputeCapability(&mut major, &mut minor, 0) => SUCCESS;
            cuDeviceComputeCapability(&mut 0, &mut 0, 99) => INVALID_DEVICE;
            cuDeviceComputeCapability(null_mut(), &mut 0, 0) => INVALID_VALUE;
            cuDeviceGetProperties(&mut [0; 14], 99) => INVALID_DEVICE;
        }
        same!([major, minor], [75, 76].map(attribute));
        same!(ask!(|out| cuDeviceGetProperties(out, 0)), std::array::from_fn::<i32, 14, _>(|index| attribute(index as i32 + 1)));
        let uuid: [u8; 16] = ask!(|out| cuDeviceGetUuid_v2(out, 0));
        same!(ask!(|out| cuDeviceGetUuid(out, 0)), uuid);
    }

    fn a_device_is_found_by_its_place_on_the_bus() {
        let last = get!(|out| cuDeviceGetCount(out)) as i32 - 1;
        let [domain, bus, slot]: [i32; 3] = [50, 33, 34].map(|number| ask!(|out| cuDeviceGetAttribute(out, number, last)));
        let id: [u8; 16] = ask!(|out| cuDeviceGetPCIBusId(out, 16, last));
        same!(CStr::from_bytes_until_nul(&id).unwrap().to_str().unwrap(), &format!("{domain:04X}:{bus:02X}:{slot:02X}.0"));
        for spelling in [format!("{domain:04x}:{bus:02x}:{slot:02x}.0"), format!("{domain:x}:{bus:x}:{slot:x}")] {
            let spelling = CString::new(spelling).unwrap();
            same!(ask!(|out| cuDeviceGetByPCIBusId(out, spelling.as_ptr())), last);
        }
        answers! {
            cuDeviceGetPCIBusId(&mut [0; 16], 16, 99) => INVALID_DEVICE;
            cuDeviceGetPCIBusId(&mut [0; 16], 4, 0) => INVALID_VALUE;
            cuDeviceGetByPCIBusId(&mut 0, c"7777:ee:1f.0".as_ptr()) => INVALID_DEVICE;
            cuDeviceGetByPCIBusId(&mut 0, c"no id".as_ptr()) => INVALID_VALUE;
        }
    }

    fn a_link_is_between_two_devices() {
        const ACCESS: i32 = 2;
        answers! {
            cuDeviceGetP2PAttribute(&mut 0, ACCESS, 0, 0) => INVALID_DEVICE;
            cuDeviceGetP2PAttribute(&mut 0, ACCESS, 0, 99) => INVALID_DEVICE;
        }
        for peer in 1..get!(|out| cuDeviceGetCount(out)) {
            let can_access: i32 = ask!(|out| cuDeviceCanAccessPeer(out, 0, peer));
            same!(ask!(|out| cuDeviceGetP2PAttribute(out, ACCESS, 0, peer)), can_access);
        }
    }

    fn codes_that_the_simulator_never_answers_have_names_too() {
        for (code, name) in [(STUB_LIBRARY, c"CUDA_ERROR_STUB_LIBRARY"), (UNKNOWN, c"CUDA_ERROR_UNKNOWN")] {
            same!(text(get!(|out| cuGetErrorName(code, out))).as_c_str(), name);
        }
    }
}
